# workload.rb loads this file.
Shop.name
