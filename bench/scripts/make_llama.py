"""Save a random Llama in bf16. As f32 it has 1.1 GB, nearly half of it in its tied embedding."""

import sys

import torch
import transformers

config = transformers.LlamaConfig(
    vocab_size=70_000,
    hidden_size=2048,
    intermediate_size=5632,
    num_hidden_layers=3,
    num_attention_heads=32,
    num_key_value_heads=4,
    tie_word_embeddings=True,
)
torch.manual_seed(0)
model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model.save_pretrained(sys.argv[1])
