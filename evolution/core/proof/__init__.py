"""Whether a change is a gain: the plan, the paired test and the verdict."""
