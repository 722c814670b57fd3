# worker.rb loads this once in each job.
