"""Plain NumPy, with no word of blastrace: fits a linear model by gradient descent."""

import numpy as np

random = np.random.default_rng(0)
features = random.standard_normal((500, 40))
targets = features @ random.standard_normal((40, 3))

gram, moments = features.T @ features, features.T @ targets
weights = np.zeros((40, 3))
for _ in range(50):
    weights -= 1e-3 * (gram @ weights - moments)
print(f"error: {np.linalg.norm(features @ weights - targets):.1e}")
