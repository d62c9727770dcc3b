"""The paper on Bayesian segmentation and support vector machines."""
