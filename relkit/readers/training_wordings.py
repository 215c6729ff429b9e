"""What training frameworks print about steps, saves, loads, starts and ends.

Each wording has keywords for the byte scanner, a pattern, and a meaning that `attempt_story` acts on. The
first that matches wins, so the plain wordings of home-made trainers come last. Patterns capture any of:
step, path (whose folder names the step), seconds or milliseconds, epoch, loss, percent, gpus.
"""

import re
from typing import NamedTuple


class Wording(NamedTuple):
    meaning: str
    keywords: tuple[str, ...]
    pattern: re.Pattern[str]


def _says(meaning: str, keywords: str, pattern: str) -> Wording:
    return Wording(meaning, tuple(keywords.split("|")), re.compile(pattern))


_N = r"(?P<step>\d{1,15})"
_S = r"(?P<seconds>\d+(?:\.\d+)?)"
_LOSS = r"(?P<loss>[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|(?i:nan|inf)))"
_TIMER = r" \.{3,}: \([\d.]+, (?P<milliseconds>\d+(?:\.\d+)?)\)"
_AT = rf"\b(?:global[_ ]?)?(?:step|iteration|iter)[ _=:#]*{_N}\b"
_NOT = (
    r"(?i)^(?!.*\b(?:not|no|failed|fail|error|cannot|unable|skip\w*|will|would|every|delet\w+|remov\w+)\b).*?"
)

WORDINGS = (
    # Megatron-LM and Megatron-Bridge
    _says(
        "step",
        "elapsed time per iteration",
        rf"iteration +{_N}/ *\d+ \|.*?per iteration \((?:ms\): (?P<milliseconds>\d+\.?\d*)|s\): {_S})(?:.*?lm[ _-]loss: {_LOSS})?",
    ),
    _says("nothing", "local checkpoint", r"local checkpoint"),
    _says("save_begins", "saving checkpoint at", rf"saving checkpoint at iteration +{_N}"),
    _says("save_goes_async", "scheduled an async", rf"scheduled an async checkpoint save at iteration +{_N}"),
    _says("save_ends", "successfully saved checkpoint", rf"[Ss]uccessfully saved checkpoint (?:from|at) iteration +{_N}"),
    _says("save_blocked", "save-checkpoint", rf"save-checkpoint(?:{_TIMER}|: (?P<older>\d+\.\d+))"),
    _says("load_begins", "checkpoint from", rf"loading (?:\w+ )?checkpoint from \S+ at iteration +{_N}"),
    _says("load_ends", "successfully loaded", rf"successfully loaded checkpoint from .* at iteration +{_N}"),
    _says("load_blocked", "load-checkpoint", rf"load-checkpoint(?:{_TIMER}|: (?P<older>\d+\.\d+))"),
    _says("banner", "using world size", r"using world size: (?P<gpus>\d{1,7})"),
    _says("training_begins", "before the start of training", r"\[before the start of training step\]"),
    _says("closing", "after training is done|exiting program at iteration", r"\[(?:after training is done|exiting program at iteration \d+)\]"),
    _says("banner", "after megatron is initialized", r"\[after megatron is initialized\]"),
    _says("stamp", "] datetime:", r"\] datetime: "),
    # NeMo 2
    _says(
        "step",
        "Training epoch",
        rf"Training epoch \d+, iteration \d+/.*?global_step: {_N}(?:.*?train_loss: {_LOSS})?(?:.*?timing in s: {_S})?",
    ),
    _says(
        "save_reported",
        "Global Checkpoint Save",
        rf"Global Checkpoint Save .*?Iteration ?: {_N} : Start time ?: (?P<epoch>\d+\.?\d*)s : Save duration ?: {_S}",
    ),
    _says(
        "load_reported",
        "Global Checkpoint Load",
        rf"Global Checkpoint Load .*?Start time ?: (?P<epoch>\d+\.?\d*)s : Time spent in load_checkpoint ?: {_S}",
    ),
    _says("save_goes_async", "Scheduled async", r"Scheduled async checkpoint save for"),
    # Its step is one above the Iteration of the same save, so the line closes whichever save is open.
    _says("open_save_ends", "finalized successfully", r"Async checkpoint save for step \d+ .*finalized successfully"),
    # torchtitan
    _says("step", "loss:", rf"step: +{_N} +loss: +{_LOSS}.*?(?:mfu: +(?P<percent>\d+\.?\d*)%|$)"),
    _says("save_begins", "Saving a full checkpoint", rf"Saving a (?:full|model.*?) checkpoint .*at last step, step {_N}"),
    _says("save_begins", "Saving the checkpoint|Staging the checkpoint", r"(?:Saving|Staging) the checkpoint(?:\.| \(or|$)"),
    _says(
        "save_ends",
        "Finished saving the checkpoint|Finished staging the|Last step checkpoint",
        rf"(?:Finished (?:saving|staging) the checkpoint.*?|Last step checkpoint completed )in {_S}",
    ),
    _says("load_begins", "Loading the checkpoint", rf"Loading the checkpoint (?:from (?P<path>\S+)|at step {_N})"),
    _says("load_ends", "Finished loading the checkpoint", rf"Finished loading the checkpoint in {_S}"),
    _says("training_begins", "Training starts at step", r"Training starts at step (?P<next_step>\d{1,15})"),
    _says("banner", "Starting job:", r"INFO - Starting job: "),
    _says("closing", "Training completed", r"Training completed"),
    # DeepSpeed and the Hugging Face Trainer
    _says("save_begins", "is about to be saved", r"Checkpoint (?P<path>\S+) is (?:about|begin) to (?:be saved|save)"),
    _says("shard_saved", "is ready now", r"Checkpoint (?P<path>\S+) is ready now"),
    _says("silent_save_begins", "Saving model checkpoint", r"Saving model checkpoint(?: to|:) (?P<path>\S*(?:checkpoint-|global_step)\d+\S*)"),
    _says("load_begins", "Loading checkpoint from|Loading model from", r"(?:\[Torch\] Loading checkpoint|Loading model) from (?P<path>\S*(?:checkpoint-|global_step)\d+\S*)"),
    _says("load_ends", "Loaded checkpoint from", r"\[Torch\] Loaded checkpoint from (?P<path>\S+)"),
    _says("load_ends", "Continuing training from", rf"Continuing training from global step {_N}"),
    _says("training_begins", "Running training", r"\*\*\*\*\* Running training \*\*\*\*\*"),
    _says("step", "{'loss':", rf"\{{'loss': '?{_LOSS}"),
    _says("closing", "train_runtime", r"\{'train_runtime':"),
    _says("nothing", "[Torch] |Model weights saved", r"\[Torch\] |Model weights saved"),
    # OLMo-core
    _says("async_save_begins", "Saving checkpoint for step", rf"Saving checkpoint for step {_N} to .* asynchronously"),
    _says("save_begins", "Saving checkpoint for step", rf"Saving checkpoint for step {_N} to "),
    _says("save_ends", "saved successfully", rf"Checkpoint for step {_N} saved successfully"),
    _says("open_save_ends", "Checkpoint saved", r"Checkpoint saved\.?\s*$"),
    _says("load_begins", "Loading checkpoint from", r"Loading checkpoint from '(?P<path>[^']+)'"),
    _says("load_ends", "successfully loaded", r"Checkpoint successfully loaded"),
    _says("step", "[step=", rf"\[step={_N}/"),
    _says("loss", "CE loss=", rf"train/CE loss={_LOSS}"),
    _says("closing", "Training complete", r"Training complete\b"),
    # Orbax and MaxText
    _says("step", "completed step:", rf"completed step: {_N}, seconds: {_S}(?:.*? loss: {_LOSS})?"),
    _says("save_begins", "Saving checkpoint at step", rf"\[process=\d+\].*Saving checkpoint at step {_N}"),
    _says("async_save_begins", "Started save checkpoint", r"\[async\] Started save checkpoint @ (?P<path>\S+)"),
    _says("save_begins", "Started save checkpoint", r"\[sync\] Started save checkpoint @ (?P<path>\S+)"),
    _says("save_goes_async", "Finished blocking save", rf"Finished blocking save in {_S} seconds.*?@ (?P<path>\S+)"),
    _says("save_goes_async", "Started an asynchronous", rf"Started an asynchronous checkpoint save for step {_N}"),
    _says("save_ends", "finalized tmp dir", r"Finished saving checkpoint \(finalized tmp dir\) to `(?P<path>[^`]+)`"),
    _says("save_ends", "Finished save ", r"Finished save .*?in [\d.]+ seconds @ (?P<path>\S+)"),
    _says("load_ends", "Finished load in", rf"Finished load in {_S} seconds @ (?P<path>\S+)"),
    # Lightning
    _says("load_begins", "Restoring states from", r"Restoring states from the checkpoint path at (?P<path>\S+)"),
    _says("load_ends", "Restored all states", r"Restored all states from the checkpoint (?:file )?at (?P<path>\S+)"),
    _says("requeued", "Requeued SLURM job", r"Requeued SLURM job: "),
    _says("banner", "auto-requeueing enabled", r"SLURM auto-requeueing enabled"),
    _says("closing", "Trainer.fit` stopped", r"`Trainer\.fit` stopped: "),
    # Any trainer
    _says(
        "fresh_start",
        "start from random|No existing checkpoint|No checkpoint found|starting fresh|from scratch",
        r"(?i)will start from random|No (?:existing )?checkpoints? found|starting (?:fresh|(?:training )?from scratch)",
    ),
    _says("save_ends", "saved", rf"{_NOT}(?:saved (?:\w+ ){{0,2}}(?:checkpoint|ckpt)|(?:checkpoint|ckpt)\b.{{0,40}}?\bsaved)\b.*?{_AT}"),
    _says("save_ends", "saved", rf"{_NOT}(?=.*\b(?:checkpoint|ckpt)\b).*?{_AT}.*\bsaved\b"),
    _says("save_ends", "saved", rf"{_NOT}(?:saved (?:\w+ )?checkpoint|checkpoint saved)\b\W*(?:to|at|as|in)?\W*?(?P<path>[\w./~]\S*\d\S*)"),
    _says("silent_save_begins", "saving", rf"{_NOT}saving (?:\w+ ){{0,2}}(?:checkpoint|ckpt)\b.*?{_AT}"),
    _says("load_ends", "loaded|restored", rf"{_NOT}(?=.*\b(?:checkpoint|ckpt)\b)(?=.*\b(?:loaded|restored)\b).*?{_AT}"),
    _says("load_ends", "resuming|resumed", rf"{_NOT}\bresum(?:ing|ed)\b.*?{_AT}"),
    _says("load_ends", "loaded|resuming|resumed", rf"{_NOT}(?:loaded checkpoint|checkpoint loaded|resum(?:ing|ed) (?:training )?from checkpoint)\b\W*(?:from)?\W*?(?P<path>[\w./~]\S*\d\S*)"),
    _says(
        "step",
        "loss",
        rf"(?i)^(?!.*(?:\bval|\beval|OVERFLOW)).*?{_AT}.*?(?<![a-z])loss['\"]?(?:[=:] *| +){_LOSS}(?:.*?\bmfu[=: ]+(?P<percent>\d+\.?\d*)%)?",
    ),
)  # fmt: skip

_STEP_IN_PATH = re.compile(r"(?:iter|step|checkpoint|ckpt)[-_=]?(\d{1,15})(?!\d)|/(\d{1,15})(?=[/.]|$)")


def step_in_path(path: str) -> int | None:
    if "hpc_ckpt_" in path:  # Lightning counts requeues there, not steps
        return None
    found = _STEP_IN_PATH.findall(path)
    named = [step for step, _ in found if step]
    last = path.rstrip("./").rpartition("/")[2]
    return (
        int(last)
        if last.isdecimal() and len(last) < 16
        else int(named[-1])
        if named
        else int(found[-1][1])
        if found
        else None
    )
