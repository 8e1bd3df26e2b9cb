"""Finding what is wrong in one data set, with no clean reference."""
