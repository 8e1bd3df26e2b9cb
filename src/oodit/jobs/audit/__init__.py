"""The audit: has a representation forgotten what detection needs?"""
