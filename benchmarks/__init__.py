"""Time relkit against baselines on generated logs. docs/performance.md has the method and the figures."""
