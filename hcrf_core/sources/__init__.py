"""What a whole source says about its fields: columns, their labels, and confidence."""
