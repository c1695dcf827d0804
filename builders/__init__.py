"""gazepack"""
