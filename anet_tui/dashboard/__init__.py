"""`anet hub dashboard`: the control room in a browser, as a process for each visitor."""
