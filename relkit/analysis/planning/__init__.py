"""The parts of `plan`: its inputs, the job they describe, what-ifs and the way to a target."""
