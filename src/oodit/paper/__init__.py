"""The experiments of Thievon and Hoarau, run on the library's own parts."""
