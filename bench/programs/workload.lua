-- A spread of everyday interpreter work. Usage: workload.lua ROUNDS
local function fibonacci(n)
    if n < 2 then return n end
    return fibonacci(n - 1) + fibonacci(n - 2)
end

for _ = 1, tonumber(arg[1]) do
    local numbers, texts, sum = {}, {}, 0
    for i = 1, 20000 do numbers[i] = i * 7919 % 10007 end
    table.sort(numbers, function(a, b) return a < b end)
    for i = 1, 5000 do texts[i] = ("%d:%s"):format(i, tostring(numbers[i])):upper() end
    for _ = 1, 200 do pcall(error, "stop") end
    for i = 1, 200000 do sum = sum + numbers[i % 20000 + 1] * 0.5 end
    fibonacci(24)
end
