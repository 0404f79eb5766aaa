"""Turns the progress table into where each thread is, and for a hang, why. Nothing here touches a device."""
