"""`casting="lossless"`: rows that suit SQL, with the record that gives each dataset back."""
