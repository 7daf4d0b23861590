# Allocates a struct in a loop, makes two lines trigger type inference, and one dispatch 500 times.
mutable struct Particle
    x::Float64
    y::Float64
end

const KEPT = Ref{Any}()

@noinline function churn(count)
    for i in 1:count
        KEPT[] = Particle(i, i)
    end
end

fresh(x) = x + x

@noinline function first_trigger(values)
    KEPT[] = fresh(values[1])
    nothing
end

@noinline function second_trigger(values)
    KEPT[] = fresh(values[2])
    nothing
end

measure(::Int8) = 1
measure(::Float32) = 2
measure(::String) = 3
measure(::Symbol) = 4
measure(::Char) = 5

@noinline function measure_all(values)
    for value in values
        KEPT[] = measure(value)
    end
end

function main()
    churn(0)
    println(@allocations churn(20_000))
    values = Any[Int8(1), 2.0f0]
    first_trigger(values)
    second_trigger(values)
    measure_all(repeat(values, 250))
end

main()
