"""pairsmith"""
