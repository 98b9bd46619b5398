"""`trace`: saving what each submodule of a model gives, and how much rounding changes it."""
