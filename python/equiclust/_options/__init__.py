"""The options of a fit: checked once, for estimators, expressions and model files alike."""
