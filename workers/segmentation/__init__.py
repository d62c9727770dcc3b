"""Find lesions, vessels, the optic disc and cup, and the fovea."""
