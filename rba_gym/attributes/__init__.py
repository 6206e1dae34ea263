"""Learning attribute strengths from comparisons."""
