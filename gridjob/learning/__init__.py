"""The paper's models as scikit-learn estimators: arrays in, arrays out."""
