"""From a crack graph to condition data: distress, severity and sections."""
