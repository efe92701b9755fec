"""Arrays in, arrays out: hulls, their overlap, and projections to the plane."""
