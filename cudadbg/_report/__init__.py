"""The one versioned record of a run. Every view reads it and nothing upstream of it."""
