"""Running a scoring job somewhere other than this process."""
