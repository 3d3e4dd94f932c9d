foreach name : ['adam', 'lion', 'muon', 'rmsprop', 'sgd']
  built_in_plugins += shared_module(name, name + '.cpp', kwargs: plugin_settings)
endforeach
