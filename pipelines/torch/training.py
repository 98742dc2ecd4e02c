"""A local plugin that trains the example's checkpoints."""

from convpipe import Context, Files, Stage, hookimpl, stage


@stage("example.train", imports=["torch"])
def train(ctx: Context, epochs: int = 5) -> Files:
    """Train with DataParallel, and save what a training script would."""
    import digits
    import torch

    model = torch.nn.DataParallel(digits.Classifier())
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for images, labels in digits.training_batches() * epochs:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    state = {"epoch": epochs, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, ctx.out / "last.pth")
    return Files(ctx.out)


@stage("example.fit", imports=["torch", "lightning"])
def fit(ctx: Context, epochs: int = 5) -> Files:
    """Train with Lightning."""
    import digits
    import lightning
    import lit_digits

    trainer = lightning.Trainer(
        max_epochs=1, limit_val_batches=0, accelerator="cpu", barebones=True
    )
    trainer.fit(lit_digits.LitClassifier(channels=6), iter(digits.training_batches() * epochs))
    trainer.save_checkpoint(ctx.out / "last.ckpt")
    return Files(ctx.out)


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [train, fit]
