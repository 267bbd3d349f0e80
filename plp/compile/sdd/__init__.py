"""The SDD compiler. It takes every stratified part."""
