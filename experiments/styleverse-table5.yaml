# Styleverse, Table 5: the rows of Tables 2 and 4 together.
format: 1
extends: [styleverse-table2.yaml, styleverse-table4.yaml]
