"""The one path from data to measures, and the objects that it is made of."""
