"""Strategies: generators that walk the model function, so that Step, Play, the API and tests share them."""
