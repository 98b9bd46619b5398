"""What a request means: models, the dtype table, splits and the plan. No torch, no HTTP."""
