module garbage

go 1.26
