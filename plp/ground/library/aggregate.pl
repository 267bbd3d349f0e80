% Functions for heads such as `mean(Group, avg<X>)`. aggregate/5 and aggregate_all/3 are built in.
:- module(aggregate, [sum/2, avg/2, min/2, max/2, count/2]).

sum(Xs, Sum) :- sum_list(Xs, Sum).
avg(Xs, Mean) :- sum_list(Xs, Sum), length(Xs, Count), Count > 0, Mean is Sum / Count.
min(Xs, Min) :- min_list(Xs, Min).
max(Xs, Max) :- max_list(Xs, Max).
count(Xs, Count) :- length(Xs, Count).
