-- Say what this machine allows and lacks, and how to fix each.

rprof.options{about = "Says what this machine allows and lacks, and the command that fixes each."}

for check in rprof.doctor():rows() do
  print(("%-8s%-19s%s"):format(check.ok and "ok" or "missing", check.name, check.detail))
  if check.fix then
    print(("%-27sfix: %s"):format("", check.fix))
  end
end
