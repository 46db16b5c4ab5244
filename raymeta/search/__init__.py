"""The search core: trials, the samplers that propose them, their log, the evaluator and the driver."""
