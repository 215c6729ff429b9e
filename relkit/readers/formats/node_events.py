"""Node states from `sacctmgr show event`, and the current ones from `sinfo -R`.

Cluster|NodeName|TimeStart|TimeEnd|State|Reason|User
atlas|gpu-002|2026-12-25T04:11:33|2026-12-25T04:11:52|DOWN*|Not responding|root(0)
"""

import polars as pl

from relkit.model import hosts
from relkit.model.errors import InputError
from relkit.model.records import Coverage
from relkit.readers import cells, node_states, slurm_fields
from relkit.readers.logfile import LogFile
from relkit.readers.signatures import load_rules
from relkit.readers.tables import LINE, Dialect, Header, find_header, read_table

NAME = "slurm-node-events"
RANK = 25

_NAMES = {"timestart": "start", "timestamp": "start", "timeend": "end", "nodelist": "nodename"}
_TIME = r"[0-9][0-9TZAPM:./ +-]*|Unknown"
_SHAPES = dict.fromkeys(("start", "end", "timestart", "timeend", "timestamp"), _TIME)


def _is_header(header: Header) -> bool:
    keys = {_NAMES.get(key, key) for key in header.keys}
    return {"nodename", "start"} <= keys and bool(keys & {"reason", "state"}) and "jobid" not in keys


def recognise(log: LogFile, lines: list[str]) -> bool:
    return find_header(lines, _is_header, "node") is not None


def read(log: LogFile) -> None:
    rules = load_rules(log.options.rules)
    frames = read_table(log, Dialect(_is_header, "node", None, _SHAPES, frozenset({"reason"})))
    seen: list[int] = []
    history = False
    for text, day_first in cells.with_date_order(log, frames, _SHAPES):
        history |= "timestamp" not in text.columns
        text = text.rename(_NAMES, strict=False).filter(pl.col("nodename").is_not_null())
        rows = text.with_columns(
            **{
                name: pl.lit(None, pl.String)
                for name in ("end", "state", "reason", "cluster")
                if name not in text.columns
            }
        )
        written = [name for name in ("nodename", "start", "end", "state", "reason") if name in text.columns]
        raw = pl.concat_str(pl.col(written).fill_null(""), separator="|")
        rows = rows.with_columns(*(cells.times(rows[name], day_first) for name in ("start", "end")), raw=raw)
        problems = cells.time_problems(("start", "end")) | {
            "it has no start": pl.col("start").is_null(),
            slurm_fields.ENDS_BEFORE_START: slurm_fields.ends_before_start(),
        }
        for row in cells.set_aside(log, rows, text, problems).iter_rows(named=True):
            try:
                nodes = hosts.expand(row["nodename"])
            except InputError as error:
                log.reject(row[LINE], error.problem, row["raw"])
                continue
            seen += [row["start"], row["end"] or row["start"]]
            # `sinfo -R` gives no state; all it lists is out of service, and only a lost node is surely down.
            state = row["state"] or ("DOWN" if "responding" in (row["reason"] or "") else "DRAIN")
            for node in nodes:
                event = node_states.state_event(
                    rules, row[LINE], row["start"], node, state, row["reason"] or "", row["raw"]
                )
                if event:
                    log.add(event._replace(cluster=row["cluster"]))
                if event and row["end"]:
                    log.add(
                        node_states.up_event(row[LINE], row["end"], node, row["raw"])._replace(
                            cluster=row["cluster"]
                        )
                    )
    if seen and history:
        log.add(Coverage(1, None, min(seen), max(seen), every_node=True))
