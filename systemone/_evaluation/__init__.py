"""`evaluate`: answers measured against labels, and the thresholds that follow from that."""
