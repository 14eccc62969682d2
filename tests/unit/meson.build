# One executable for each library, from the folder of the same name.
subdir('base')
subdir('model')
subdir('store')
subdir('query')
subdir('views')
subdir('render')
subdir('formats')
