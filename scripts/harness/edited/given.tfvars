word = "world"
