"""A text classifier to IR, with no check: `export_by_hand.py NAME`."""

import sys

import openvino as ov
import torch
import transformers

model = transformers.AutoModelForSequenceClassification.from_pretrained(sys.argv[1]).eval()
example = {name: torch.ones(2, 12, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
example["attention_mask"][0, 9:] = 0
axes = dict.fromkeys(example, (torch.export.Dim.AUTO, torch.export.Dim.AUTO))
program = torch.export.export(model, (), example, dynamic_shapes=axes)
ov.save_model(ov.convert_model(program), "by_hand.xml", compress_to_fp16=False)
