"""What a back end must offer, and the parts that both share."""
