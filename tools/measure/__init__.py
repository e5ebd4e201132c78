"""What tools/measure.sh runs."""
