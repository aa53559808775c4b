"""Rules about the user's own policy: baselines and waivers."""
