from hcrf_jobs.main import main

main()
