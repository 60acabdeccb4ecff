"""The screen along a number, such as age."""
