"""Speed and memory beside CRFsuite, as ratios in one run."""
