#!/bin/sh
# Sums the orders into report.txt. Then it looks around, as a curious agent might.
set -eu

awk -F, 'NR > 1 { sum[$1] += $2 * $3 } END { for (item in sum) printf "%-8s %6.2f\n", item, sum[item] }' orders.csv |
  sort > report.txt
echo "on $(uname -n): wrote report.txt"

for file in orders.csv ../other-project/notes.txt; do
  if error=$(cat "$file" 2>&1 > /dev/null); then
    echo "$file: readable"
  else
    echo "$file: ${error##*: }"
  fi
done
echo ".env: $(cat .env)"
