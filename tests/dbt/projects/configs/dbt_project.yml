name: configs
profile: warehouse
