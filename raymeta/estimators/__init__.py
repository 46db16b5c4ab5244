"""The scikit-learn estimators, and the model that a study builds from them."""
