"""Training, storing and judging Stable-Baselines3 agents."""
