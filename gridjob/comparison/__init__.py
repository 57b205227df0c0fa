"""The paper's experiment: OCC against GMM on labelled states."""
