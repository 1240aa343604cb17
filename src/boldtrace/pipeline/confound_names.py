"""fMRIPrep's names for columns that are both written and read here."""

MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")

DAMAGED_COLUMN = "damaged_volume"
"""1 at each blank, half-acquired, spiked or rolled volume, and otherwise 0."""

GAIN_COLUMN = "damage_gain"
"""The gain of a run from another program, if it jumps: a step function with a median of 1."""

RINGING_PREFIX = "damage_ringing_"
"""Columns that model what another program's slice-timing correction spread from such volumes."""
