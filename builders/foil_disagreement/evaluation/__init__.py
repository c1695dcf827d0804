"""The paper's feature-based classifiers, across users and within each."""
