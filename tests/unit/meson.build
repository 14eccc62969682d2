# One executable for each library, from the folder of the same name.
subdir('base')
